#version 450
layout(location = 1) flat in int level;
layout(location = 0) out vec4 color;

void main() {
    color = level < -1000 - (int(gl_FragCoord.x) & 1) ? vec4(1.0) : vec4(0.5);
}
