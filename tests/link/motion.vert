// Flat work moves back by default, and affine work with fast math. Nothing else crosses interpolation.
#version 450
layout(push_constant) uniform Push { vec4 scale; vec2 offset; } push;
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 2) in ivec2 ids;
layout(location = 0) flat out vec3 direction;
layout(location = 1) flat out ivec2 id;
layout(location = 2) out vec2 a;
layout(location = 3) out vec2 b;
layout(location = 4) out vec2 squared;
layout(location = 5) noperspective out float screen;
layout(location = 6) out float world;
layout(location = 7) out float exact;
void main() {
    gl_Position = position + vec4(push.offset * 0.01, 0, 0);
    direction = data.xyz;
    id = ids;
    a = position.xy;
    b = data.zw;
    squared = data.xy;
    screen = position.z;
    world = data.x * data.y;
    exact = data.x * data.w;
}
