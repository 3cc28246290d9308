// Each invocation has its own coordinate, and all share the patch.
#version 460
layout(triangles) in;
layout(location = 0) in float height[];
layout(location = 1) patch in float lift;
layout(location = 0) out float level;

void main() {
    level = dot(gl_TessCoord, vec3(height[0], height[1], height[2])) + lift;
}
