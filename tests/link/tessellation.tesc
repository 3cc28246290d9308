#version 450
layout(vertices = 3) out;
layout(location = 0) in vec4 in_corner[];
layout(location = 1) in vec3 in_unread[];
layout(location = 2) in vec2 in_uv[];
layout(location = 3) in float in_level[];
layout(location = 4) in float in_one[];
layout(location = 0) out vec4 corner[];
layout(location = 1) out vec3 unread[];
layout(location = 2) out vec2 uv[];
layout(location = 3) out float shared_level[];
layout(location = 4) out float one[];
layout(location = 5) patch out float sum;
layout(location = 6) patch out vec2 unread_patch;
layout(location = 7) patch out float first;
void main() {
    corner[gl_InvocationID] = in_corner[gl_InvocationID];
    unread[gl_InvocationID] = in_unread[gl_InvocationID];
    uv[gl_InvocationID] = in_uv[gl_InvocationID];
    shared_level[gl_InvocationID] = in_level[gl_InvocationID];
    one[gl_InvocationID] = in_one[gl_InvocationID];
    barrier();
    if (gl_InvocationID == 0) {
        sum = shared_level[0] + shared_level[1] + shared_level[2];
        unread_patch = in_uv[0];
        first = in_uv[1].y;
        gl_TessLevelInner[0] = 2.0;
        gl_TessLevelOuter[0] = gl_TessLevelOuter[1] = gl_TessLevelOuter[2] = 2.0;
    }
}
