// Blocks, matrices, doubles and mixed flat types come apart. Paths that return early keep their own stores.
#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 data;
layout(location = 0) out Block { mat3 basis; flat int signed_id; flat uint unsigned_id; centroid vec2 edge; } block;
layout(location = 6) flat out dvec3 wide;
layout(location = 8) flat out float weight;
layout(location = 9) out float branchy;
layout(location = 9, component = 1) out float twin;
layout(location = 10) out float same_when_late;
void main() {
    gl_Position = position;
    block.basis = mat3(data.xyz, data.wzy * 2.0, vec3(0, 0, data.x * data.y));
    block.signed_id = -gl_VertexIndex;
    block.unsigned_id = uint(gl_VertexIndex) * 3u;
    block.edge = data.xy;
    wide = dvec3(data.xyz);
    weight = data.w;
    if (data.x > 0.5) {
        branchy = position.x;
        twin = position.x;
        same_when_late = 2.0;
        return;
    }
    branchy = position.y;
    twin = position.y;
    same_when_late = position.y;
}
