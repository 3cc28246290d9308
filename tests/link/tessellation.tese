#version 450
layout(triangles) in;
layout(location = 0) in vec4 corner[];
layout(location = 2) in vec2 in_uv[];
layout(location = 4) in float in_one[];
layout(location = 5) patch in float sum;
layout(location = 7) patch in float first;
layout(location = 0) out vec2 uv;
layout(location = 1) out float one;
layout(location = 2) out vec2 of_patch;
void main() {
    vec3 w = gl_TessCoord;
    gl_Position = corner[0] * w.x + corner[1] * w.y + corner[2] * w.z;
    uv = in_uv[0] * w.x + in_uv[1] * w.y + in_uv[2] * w.z;
    one = in_one[0];
    of_patch = vec2(sum, first);
}
