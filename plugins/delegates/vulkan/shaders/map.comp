#version 450
// Elementwise chains and copies, which are nothing but an epilogue.
#include "epilogue.glsl"

void compute() {
    uint index = invocation_index() * 4;
    if (index < COUNT) {
        finish(index, COUNT % 4 == 0 ? 4 : min(COUNT - index, 4), ZERO);
    }
}
