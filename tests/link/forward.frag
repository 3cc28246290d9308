#version 450
layout(binding = 0) uniform Scene { vec4 texel; } scene;
layout(location = 0) in vec2 taps[3];
layout(location = 3) flat in vec2 turn;
layout(location = 4) flat in float slope;
layout(location = 5) in vec2 curved;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(abs(taps[0]) * turn + abs(taps[1]) * slope, abs(taps[2]) * curved) * scene.texel;
}
