// Unread, constant, uniform and duplicate components go, and the rest shares locations.
#version 450
layout(binding = 0) uniform Scene { mat4 mvp; vec4 tint; vec2 texel; } scene;
layout(binding = 1) uniform Object { vec4 hidden; } object;
layout(location = 0) in vec4 position;
layout(location = 1) in vec2 coord;
layout(location = 2) in vec3 normal;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec3 unread;
layout(location = 2) out vec4 taps;
layout(location = 3) out vec4 tint;
layout(location = 4) out vec2 half_and_one;
layout(location = 5) out vec4 hidden;
layout(location = 7) out vec3 n;
void main() {
    gl_Position = position;
    uv = coord;
    unread = normalize((scene.mvp * position).xyz);
    taps = coord.xyxy + vec4(0.25, 0.5, 0.25, -0.5);
    tint = scene.tint;
    half_and_one = vec2(0.5, 1.0);
    hidden = object.hidden;
    n = normal;
}
