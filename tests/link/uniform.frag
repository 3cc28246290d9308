#version 450
layout(binding = 0) uniform Scene { vec4 size; mat2 transposed; } scene;
layout(location = 0) in vec4 uv;
layout(location = 1) in vec2 texel;
layout(location = 2) in float column;
layout(location = 3) in float root;
layout(location = 4) in vec3 scaled;
layout(location = 0) out vec4 color;
void main() {
    color = abs(uv) * vec4(texel, column, root) + abs(uv.wzyx) * vec4(scaled, scene.size.w);
}
