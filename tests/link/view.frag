#version 450
layout(location = 0) flat in int eye;
layout(location = 1) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(uv, eye == 0 ? uv.x : uv.y, 1.0);
}
