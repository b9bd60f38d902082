// Finishes the sort of rows of p.length uniform 64-bit `keys`, which `earlier` has in the order of
// their first p.sorted_bits. `heads` is in that order too: it has those bits lowest, and above them
// the ones that follow. Few keys start alike, so a work-item counts those that go before its own.

kernel void sort_ties(
    global const ulong *keys, global const uint *heads, global const long *earlier,
    global long *order, const Params p)
{
    const index_t item = get_global_id(0);
    if (item >= p.count)
        return;
    const index_t start = QUOTIENT(item, p.length) * p.length;
    keys += p.keys_offset + start;
    heads += p.heads_offset + start;
    earlier += p.earlier_offset + start;
    const uint sorted = (1UL << p.sorted_bits) - 1;
    const index_t place = item - start;
    const uint head = heads[place];
    const long own = earlier[place];

    index_t first = place;
    while (first > 0 && ((heads[first - 1] ^ head) & sorted) == 0)
        first--;
    index_t rank = first;
    for (index_t other = first; other < p.length && ((heads[other] ^ head) & sorted) == 0; other++) {
        if (heads[other] != head) {
            rank += heads[other] < head;
        } else if (other != place) {
            const ulong key = keys[earlier[other]];
            rank += key < keys[own] || (key == keys[own] && other < place);
        }
    }
    order[p.order_offset + start + rank] = own;
}
