// Walks a list of two nodes.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 1) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; int value; };
layout(push_constant) uniform List { Node head; };

void main() {
    int total = 0;
    Node node = head;
    for (int i = 0; i < 4 && uint64_t(node) != 0ul; i++) {
        total += node.value;
        node = node.next;
    }
    head.value = total;
}
