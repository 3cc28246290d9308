// With fog.frag, a pipeline that linking improves: it has an output that is never read, a constant one,
// two equal ones, and fragment arithmetic that can be done for each vertex.
#version 450

layout(push_constant) uniform Camera {
    mat4 projection;
    vec4 eye;
} camera;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 coordinates;

layout(location = 0) out vec3 world_normal;
layout(location = 1) out vec2 uv;
layout(location = 2) out vec2 detail_uv;
layout(location = 3) out vec4 tint;
layout(location = 4) out vec3 to_eye;
layout(location = 5) out float height;
layout(location = 6) flat out vec3 material;

void main() {
    gl_Position = camera.projection * vec4(position, 1);
    world_normal = normal;
    uv = coordinates;
    detail_uv = coordinates;
    tint = vec4(1, 0.9, 0.8, 1);
    to_eye = camera.eye.xyz - position;
    height = position.y;
    material = fract(position * 0.125);
}
