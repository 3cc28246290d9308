#version 450
layout(push_constant) uniform Push { vec4 tint; float time; } push;
layout(location = 0) flat in float gain;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
    vec4 factors = vec4(sin(push.time * 3.0), exp2(push.tint.x * push.tint.y), push.tint.z + 1.0, sqrt(push.tint.w));
    vec2 at = abs(uv) * gain;
    color = vec4(at.x * factors.x, at.y / factors.y, at.x - factors.z, max(at.y, factors.w));
}
