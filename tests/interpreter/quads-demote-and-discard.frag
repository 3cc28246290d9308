// A demoted pixel still feeds its neighbours' derivatives. After a pixel has ended, they are undefined.
#version 460
#extension GL_EXT_demote_to_helper_invocation : require
#extension GL_EXT_terminate_invocation : require
layout(location = 0) in float height;
layout(location = 0) out vec3 slope;

void main() {
    if (height == 3.0) demote;
    slope.xy = vec2(dFdxFine(height), dFdyFine(height));
    if (height == 7.0) terminateInvocation;
    slope.z = dFdx(height + 1.0);
}
