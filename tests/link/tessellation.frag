#version 450
layout(location = 0) in vec2 uv;
layout(location = 1) in float one;
layout(location = 2) in vec2 of_patch;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(abs(uv) * one, of_patch);
}
