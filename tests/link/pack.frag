#version 450
layout(binding = 0) uniform Scene { layout(offset = 64) vec4 tint; vec2 texel; } scene;
layout(binding = 2) uniform sampler2D image;
layout(location = 0) in vec2 uv;
layout(location = 2) in vec4 taps;
layout(location = 3) in vec4 tint;
layout(location = 4) in vec2 half_and_one;
layout(location = 5) in vec4 hidden;
layout(location = 7) in vec3 n;
layout(location = 0) out vec4 color;
void main() {
    color = texture(image, uv + scene.texel) * tint + texture(image, taps.xy) * half_and_one.x;
    color += texture(image, taps.zw) * half_and_one.y + color * hidden.w + abs(n.z);
}
