// Windows that slide over the three spatial axes of an image (see windows.py).

// Where the first tap of one window falls. It can be in the padding.
typedef struct {
    index_t offset;
    index_t z;
    index_t y;
    index_t x;
} Window;

// Windows are numbered in C order over (image, z, y, x).
INLINE Window find_window(const Params *p, index_t number)
{
    const index_t line = QUOTIENT(number, p->windows[2]);
    const index_t sheet = QUOTIENT(line, p->windows[1]);
    const index_t image = QUOTIENT(sheet, p->windows[0]);
    const index_t z = (sheet - image * p->windows[0]) * p->stride[0] - p->before[0];
    const index_t y = (line - sheet * p->windows[1]) * p->stride[1] - p->before[1];
    const index_t x = (number - line * p->windows[2]) * p->stride[2] - p->before[2];
    const index_t *strides = p->image_strides;
    const Window window = {
        image * strides[0] + z * strides[1] + y * strides[2] + x * strides[3], z, y, x};
    return window;
}

// One channel at one tap; z, y and x are measured in pixels from the window's first tap.
typedef struct {
    index_t z;
    index_t y;
    index_t x;
    index_t channel;
} Tap;

INLINE bool is_inside(const Params *p, Window window, Tap tap)
{
    return ((count_t)(window.z + tap.z) < (count_t)p->image[0])
         & ((count_t)(window.y + tap.y) < (count_t)p->image[1])
         & ((count_t)(window.x + tap.x) < (count_t)p->image[2]);
}

INLINE index_t tap_offset(const Params *p, Tap tap)
{
    const index_t *strides = p->image_strides;
    return tap.z * strides[1] + tap.y * strides[2] + tap.x * strides[3] + tap.channel * strides[4];
}

// Moves `count` places on in C order over (z, y, x, channel).
INLINE Tap skip(const Params *p, Tap tap, index_t count)
{
    ROLLED
    for (tap.channel += count; tap.channel >= p->channels; tap.channel -= p->channels) {
        tap.x += p->dilation[2];
        if (tap.x == p->span[2]) {
            tap.x = 0;
            tap.y += p->dilation[1];
        }
        if (tap.y == p->span[1]) {
            tap.y = 0;
            tap.z += p->dilation[0];
        }
    }
    return tap;
}
