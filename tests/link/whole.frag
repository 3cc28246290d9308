#version 450
layout(location = 1) in vec2 captured;
layout(location = 2) in vec2 stable;
layout(location = 4) in float table[2];
layout(location = 6) in vec3 by_hand;
layout(location = 8) sample in float per_sample;
layout(location = 13) flat in int index;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(captured.x + stable.x, table[index], interpolateAtOffset(by_hand, vec2(0.25)).x, per_sample);
}
