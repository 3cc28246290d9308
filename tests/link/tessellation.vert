// A constant passes through both tessellation stages. What the control shader reads back stays.
#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 0) out vec4 corner;
layout(location = 1) out vec3 unread;
layout(location = 2) out vec2 uv;
layout(location = 3) out float level;
layout(location = 4) out float one;
void main() {
    corner = position;
    unread = data.xyz;
    uv = data.xy;
    level = data.z;
    one = 1.0;
}
