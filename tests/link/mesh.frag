#version 450
#extension GL_EXT_mesh_shader : require
layout(location = 0) in vec2 uv;
layout(location = 2) in vec3 mixed;
layout(location = 3) perprimitiveEXT in vec2 face;
layout(location = 4) perprimitiveEXT flat in int id;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(uv * face, mixed.x * mixed.y + mixed.z, id);
}
