// Costly work on uniforms takes the two flat lanes that `unread` gave up. Cheap work stays.
#version 450
layout(push_constant) uniform Push { vec4 tint; float time; } push;
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 0) flat out float gain;
layout(location = 1) out vec2 unread;
layout(location = 2) out vec2 uv;
void main() {
    gl_Position = position;
    gain = data.x * push.time;
    unread = data.zw;
    uv = position.xy;
}
