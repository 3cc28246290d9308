#version 450
layout(location = 0) in vec2 uv;
layout(location = 1) in float twin;
layout(location = 2) in float constant;
layout(location = 3) in float per_emit;
layout(location = 4) in float size;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(uv, twin * constant + size, per_emit);
}
