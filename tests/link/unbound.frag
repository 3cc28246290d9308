#version 450
layout(binding = 0) uniform Rare { vec4 value; } rare;
layout(location = 0) flat in vec4 weights;
layout(location = 0) out vec4 color;
void main() {
    color = gl_FragCoord * dot(weights, rare.value);
}
