// Invocations 0 to 3 and 4 to 7 are two subgroups. Invocation 5 takes no part.
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Data { int a[8]; int before[8]; int pair[8]; int across[8]; uint votes[8]; uint rank[8]; int agree[8]; };

void main() {
    uint me = gl_LocalInvocationIndex;
    int x = a[me];
    across[me] = subgroupShuffleXor(x, 1u) * 10 + subgroupQuadSwapDiagonal(x);
    if (me == 5u) return;
    before[me] = subgroupExclusiveAdd(x);
    pair[me] = subgroupClusteredMax(x, 2u);
    uvec4 odd = subgroupBallot((x & 1) == 1);
    votes[me] = odd.x;
    rank[me] = subgroupBallotInclusiveBitCount(odd);
    agree[me] = int(subgroupAllEqual(x > 2)) + 2 * int(subgroupElect());
}
