// Three flat inputs make two values, so none has a post-dominator that could move. The two together can.
#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 0) flat out float a;
layout(location = 1) flat out float b;
layout(location = 2) flat out float c;
layout(location = 3) out vec2 uv;
void main() {
    gl_Position = position;
    a = data.x;
    b = data.y;
    c = data.z;
    uv = position.xy;
}
