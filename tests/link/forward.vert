// Several outputs derive from one value, which forward motion sends in their place.
#version 450
layout(binding = 0) uniform Scene { vec4 texel; } scene;
layout(location = 0) in vec4 position;
layout(location = 1) in vec2 coord;
layout(location = 2) in float angle;
layout(location = 0) out vec2 taps[3];
layout(location = 3) flat out vec2 turn;
layout(location = 4) flat out float slope;
layout(location = 5) out vec2 curved;
void main() {
    gl_Position = position;
    taps[0] = coord - scene.texel.xy;
    taps[1] = coord * 2.0;
    taps[2] = coord + scene.texel.zw;
    turn = vec2(cos(angle), sin(angle));
    slope = angle * angle;
    curved = coord * coord;
}
