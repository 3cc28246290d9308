#version 450
layout(triangles) in;
layout(triangle_strip, max_vertices = 3) out;
layout(location = 0) in vec3 normal[];
layout(location = 1) in vec2 in_uv[];
layout(location = 2) in vec2 shift[];
layout(location = 0) out vec2 uv;
layout(location = 1) out float twin;
layout(location = 2) out float constant;
layout(location = 3) out float per_emit;
layout(location = 4) out float size;
void main() {
    int count = 3 + gl_PrimitiveIDIn / 1000;
    for (int i = 0; i < count; i++) {
        gl_Position = gl_in[i].gl_Position + length(shift[i]) * 0.01;
        uv = in_uv[i];
        twin = in_uv[i].y;
        constant = 0.75;
        if (i == 1) per_emit = 1.0; else per_emit = 0.0;
        size = length(normal[i]);
        EmitVertex();
    }
}
