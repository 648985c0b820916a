// Philox 4x32-10. Every function gives the same bits as its namesake in philox.rs.
#pragma once

struct DrawBlock {
    unsigned word[4];
};

// The top 24 bits as a number in [0, 1).
__device__ inline float unit_of(unsigned bits) { return (float)(bits >> 8) * (1.0f / 16777216.0f); }

// The random numbers of one node for one sample. Each index is an independent draw.
struct Draws {
    unsigned long long key, salt;

    // Draws 4 * number to 4 * number + 3, for the price of one.
    __device__ DrawBlock block(unsigned long long number) const {
        unsigned a = (unsigned)number, b = (unsigned)(number >> 32);
        unsigned c = (unsigned)salt, d = (unsigned)(salt >> 32);
        unsigned key_low = (unsigned)key, key_high = (unsigned)(key >> 32);
#pragma unroll
        for (int step = 0; step < 10; step++) {
            unsigned long long from_a = a * 0xd2511f53ull, from_c = c * 0xcd9e8d57ull;
            a = (unsigned)(from_c >> 32) ^ b ^ key_low;
            b = (unsigned)from_c;
            c = (unsigned)(from_a >> 32) ^ d ^ key_high;
            d = (unsigned)from_a;
            key_low += 0x9e3779b9u;
            key_high += 0xbb67ae85u;
        }
        return {{a, b, c, d}};
    }

    __device__ unsigned bits(unsigned long long index) const {
        // Selecting keeps the block in registers; indexing would put it in local memory.
        DrawBlock four = block(index / 4);
        unsigned even = index & 2 ? four.word[2] : four.word[0];
        unsigned odd = index & 2 ? four.word[3] : four.word[1];
        return index & 1 ? odd : even;
    }

    __device__ float unit(unsigned long long index) const { return unit_of(bits(index)); }

    __device__ float uniform(unsigned long long index, float low, float high) const {
        return fmaf(unit(index), high - low, low);
    }

    __device__ unsigned below(unsigned long long index, unsigned count) const {
        return (unsigned)((unsigned long long)bits(index) * count >> 32);
    }

    __device__ bool chance(unsigned long long index, float probability) const {
        return unit(index) < probability;
    }
};
