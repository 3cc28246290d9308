#version 450
layout(push_constant) uniform Push { vec4 scale; vec2 offset; } push;
layout(constant_id = 0) const float gain = 2.0;
layout(location = 0) flat in vec3 direction;
layout(location = 1) flat in ivec2 id;
layout(location = 2) in vec2 a;
layout(location = 3) in vec2 b;
layout(location = 4) in vec2 squared;
layout(location = 5) noperspective in float screen;
layout(location = 6) in float world;
layout(location = 7) in float exact;
layout(location = 0) out vec4 color;
layout(location = 1) out vec4 more;
void main() {
    float lit = max(dot(normalize(direction), push.scale.xyz), 0.0) * gain;
    bool odd = ((id.x + id.y) & 1) == 1;
    vec2 uv = a * push.scale.zw + b;
    precise float kept = exact * 3.0 + 1.0;
    color = vec4(abs(uv), squared.x * squared.y, odd ? screen + world : lit);
    more = vec4(kept);
}
