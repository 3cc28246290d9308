// The view's index crosses as a uniform does: to a stage that reads it already, or with --shared-resources.
#version 450
#extension GL_EXT_multiview : require
layout(location = 0) in vec4 position;
layout(location = 0) flat out int eye;
layout(location = 1) out vec2 uv;
void main() {
    gl_Position = position;
    eye = gl_ViewIndex;
    uv = position.xy;
}
