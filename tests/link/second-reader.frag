// Shares pack.vert with pack.frag, and reads other components.
#version 450
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 unread;
layout(location = 3) in vec4 tint;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(unread.xz, uv.x, tint.y);
}
