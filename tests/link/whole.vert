// What stays whole: captured, invariant, indexed at run time, or interpolated by hand. One sample input remains.
#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 0) out vec4 unread;
layout(location = 1, xfb_buffer = 0, xfb_offset = 0) out vec2 captured;
layout(location = 2) invariant out vec2 stable;
layout(location = 4) out float table[2];
layout(location = 6) out vec3 by_hand;
layout(location = 8) sample out float per_sample;
layout(location = 9) out float scratch[4];
layout(location = 13) flat out int index;
void main() {
    gl_Position = position;
    unread = data;
    captured = vec2(0.5, data.x);
    stable = data.zw * 2.0;
    table[0] = 1.0;
    table[1] = data.y;
    by_hand = vec3(data.xy, 1.0);
    per_sample = 0.25;
    for (int i = 0; i < 4; i++) scratch[i] = data[i];
    index = int(scratch[gl_VertexIndex & 3] * 8.0) & 1;
}
