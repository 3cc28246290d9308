// A draw without fragments may leave `Rare` unbound, so work that reads it stays out of the vertex shader.
#version 450
layout(binding = 0) uniform Rare { vec4 value; } rare;
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 0) flat out vec4 weights;
void main() {
    gl_Position = position;
    if (data.w > 0.5) gl_Position.z *= rare.value.x;
    weights = data;
}
