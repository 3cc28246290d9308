#version 450
layout(push_constant) uniform Push { vec2 scale; } push;
layout(location = 0) in float stable;
layout(location = 1) in float plain;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(stable + push.scale.y, plain, 0.0, 1.0);
}
