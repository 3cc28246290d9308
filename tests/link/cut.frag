#version 450
layout(location = 0) flat in float a;
layout(location = 1) flat in float b;
layout(location = 2) flat in float c;
layout(location = 3) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
    float first = a * b + c, second = max(a, c) - b;
    color = vec4(abs(uv.x) * first, abs(uv.y) * second, first + second, first * second);
}
