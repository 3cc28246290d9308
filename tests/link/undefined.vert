#version 450
layout(location = 0) in vec4 position;
layout(location = 0) flat out int unread;
layout(location = 1) flat out int level;

// The conversion is undefined for a huge number, and so is all that the next stage makes of it.
void main() {
    gl_Position = position;
    unread = gl_InstanceIndex;
    level = int(position.x > 0.5 ? position.x * 1e20 : position.x);
}
