#version 450
#extension GL_EXT_multiview : require
layout(location = 0) flat in int eye;
layout(location = 1) flat in ivec2 layers;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(gl_FragCoord.x * eye, gl_FragCoord.y * (layers.x * gl_ViewIndex + layers.y), 0.0, 1.0);
}
