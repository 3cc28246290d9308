// A division of uniforms is repeated per fragment only to save a location. A root is not, and travels flat.
#version 450
layout(binding = 0) uniform Scene { vec4 size; layout(row_major) mat2 turn; } scene;
layout(binding = 1) uniform Object { float scale; } object;
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 uv;
layout(location = 1) out vec2 texel;
layout(location = 2) out float column;
layout(location = 3) out float root;
layout(location = 4) out vec3 scaled;
void main() {
    gl_Position = position;
    uv = position;
    texel = 1.0 / scene.size.xy;
    column = scene.turn[1].x;
    root = sqrt(sqrt(scene.size.z));
    scaled = scene.size.xyz * object.scale;
}
