// Values are compared at each emit, and work on one vertex moves out of the geometry shader unless it feeds a position.
#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 0) out vec3 normal;
layout(location = 1) out vec2 uv;
layout(location = 2) out vec2 shift;
void main() {
    gl_Position = position;
    normal = data.xyz;
    uv = data.zw * 2.0;
    shift = data.xw * 3.0;
}
