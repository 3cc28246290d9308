// Emitting a vertex leaves the outputs undefined, so the second has no shade.
#version 460
layout(lines, invocations = 2) in;
layout(points, max_vertices = 2) out;
layout(location = 0) in float weight[];
layout(location = 0) out float shade;
layout(location = 1) out int copy;

void main() {
    shade = weight[gl_InvocationID];
    copy = 1;
    EmitVertex();
    copy = 2;
    EmitVertex();
    EndPrimitive();
}
