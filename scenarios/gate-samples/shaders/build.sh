#!/bin/sh
# Compiles each blur as glslang leaves it and as spirv-opt does. The modules are committed, so that the
# scenarios and tests need only Rust.
set -e
cd "$(dirname "$0")"
for source in *.frag; do
    glslangValidator --quiet -V "$source" -o "$source.spv"
    spirv-opt -O "$source.spv" -o "$source.opt.spv"
done
