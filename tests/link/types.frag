#version 450
layout(location = 0) in Block { mat3 basis; flat int signed_id; flat uint unsigned_id; centroid vec2 edge; } block;
layout(location = 6) flat in dvec3 wide;
layout(location = 8) flat in float weight;
layout(location = 9) in float branchy;
layout(location = 9, component = 1) in float twin;
layout(location = 10) in float same_when_late;
layout(location = 0) out vec4 color;
layout(location = 1) out ivec2 ids;
layout(location = 2) out vec4 more;
void main() {
    color = vec4(block.basis * vec3(block.edge, 1.0), weight);
    ids = ivec2(block.signed_id, block.unsigned_id);
    more = vec4(wide.x * wide.z, branchy, twin, same_when_late);
}
