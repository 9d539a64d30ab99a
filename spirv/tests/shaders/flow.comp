#version 450
#extension GL_KHR_shader_subgroup_ballot : require

layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { uint v[]; };

uint find(uint key) {
    for (uint i = 0; i < 8; i++) {
        if (v[i] == 0) continue;
        if (v[i] == key) return i;
    }
    return ~0u;
}

void main() {
    uint id = gl_LocalInvocationIndex, key = v[id], lanes, untouched = 7;
    for (;;) {
        if (key == subgroupBroadcastFirst(key)) {
            lanes = subgroupBallotBitCount(subgroupBallot(true));
            break;
        }
    }
    do {
        switch (key & 7) {
        default: key += 1;
        case 1: key *= 3; break;
        case 2: case 3: if (key > 100) break; key -= 1;
        case 4: continue;
        }
        lanes++;
    } while (key < 50);
    v[id] = find(key) + lanes + untouched;
}
