// An invariant output is computed here and sent, though the next stage could compute it as it does `plain`.
#version 450
layout(push_constant) uniform Push { vec2 scale; } push;
layout(location = 0) in vec4 position;
layout(location = 0) invariant out float stable;
layout(location = 1) out float plain;
void main() {
    gl_Position = position;
    stable = push.scale.x * 3.0;
    plain = push.scale.y * 3.0;
}
