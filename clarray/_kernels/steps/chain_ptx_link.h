// Runs one work-group of the kernel above, with the arguments that a chain's table has for it.

#ifndef SCALARS
#define SCALARS(EACH)
#endif
#define LINK_FIELD(name) name##_value name;
#define LINK_SCALAR(name) , given->name
#define LINK_BUFFER(place) (global void *)buffers[slots[place]],

typedef struct {
    Params p;
    SCALARS(LINK_FIELD)
} Arguments;

INLINE void run_link(local const uchar *arguments, local const uchar *slots, global char *local const *buffers)
{
    if (get_local_id(0) >= LINK_GROUP)
        return;
    local const Arguments *given = (local const Arguments *)arguments;
    LINK_KERNEL(EACH_BUFFER(LINK_BUFFER) as_private(arguments) SCALARS(LINK_SCALAR));
    while (!meet(LINK_GROUP, true))
        ;
}
