// Both stages read the view's index, so it propagates, and work on it moves back.
#version 450
#extension GL_EXT_multiview : require
layout(location = 0) in vec4 position;
layout(location = 1) in ivec2 ids;
layout(location = 0) flat out int eye;
layout(location = 1) flat out ivec2 layers;
void main() {
    gl_Position = position;
    eye = gl_ViewIndex;
    layers = ids;
}
