// Counts the entries of a sorted table that go before a value; with p->right, equal ones do too.
// The number of halvings depends on the table's length alone, so work-items stay in step.

INLINE bool goes_before(Cursor at, const Params *p, index_t place, x0_value value)
{
    const x0_value entry = table_load(at.table + place * p->pitch);
    return p->right ? !sorts_before(value, entry) : sorts_before(entry, value);
}

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const x0_value value = x0_load(at.x0);
    index_t first = 0;
    for (index_t left = p->entries; left > 1; left -= left >> 1)
        first += (left >> 1) & -(index_t)goes_before(at, p, first + (left >> 1), value);
    *at.out = first + goes_before(at, p, first, value);
}
