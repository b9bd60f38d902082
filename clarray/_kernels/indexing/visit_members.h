// Hash tables of the dense array `members`. Each of a table's slots is 0, or a member's number from 1.
// A value lies in the first slot, from that of its hash on, that was free when it came. With ENTERS,
// each member is entered. Otherwise `out` tells whether x0 is one, or if p->inverts, is not.

// Of a table with 2 to the power `bits` of slots.
INLINE uint first_slot(members_value value, int bits)
{
    // Adding 0 gives -0 the bits of 0.
    const members_value plain = value + (members_value)0;
    const ulong mixed = BITS_OF(plain) * 0x9e3779b97f4a7c15UL;
    return (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93UL >> (64 - bits);
}

INLINE bool is_member(Cursor at, uint entry, members_value value)
{
    return is_same(members_load(at.members + (entry - 1)), value);
}

INLINE uint entry_for(Cursor at, global const uint *slots, int bits, members_value value)
{
    uint slot = first_slot(value, bits);
    while (slots[slot] && !is_member(at, slots[slot], value))
        slot = (slot + 1) & ((1u << bits) - 1);
    return slots[slot];
}

#if ENTERS

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const members_value value = members_load(at.members + number);
    const int bits = p->slot_bits;
    // No NaN equals anything. Nor does an integer that the other array's dtype cannot hold.
    if (!is_same(value, value) || (p->mixes_signs && BITS_OF(value) >> 63))
        return;
    // Many copies of a value would queue for its slot. So they leave it to the one before them, or to
    // the one in a table of the first few members, which an earlier launch may have made.
    if (number > 0 && is_member(at, number, value))
        return;
    const uint first = p->sample_bits ? entry_for(at, at.out + (1u << bits), p->sample_bits, value) : 0;
    if (first && first != number + 1)
        return;
    for (uint slot = first_slot(value, bits);; slot = (slot + 1) & ((1u << bits) - 1)) {
        const uint entry = atomic_cmpxchg(at.out + p->start + slot, 0u, (uint)number + 1);
        if (!entry || is_member(at, entry, value))
            return;
    }
}

#else

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    *at.out = (entry_for(at, at.slots, p->slot_bits, x0_load(at.x0)) != 0) != p->inverts;
}

#endif
