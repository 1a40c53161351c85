/* Fails: no event is lost when a load overtakes a store */
static void store_and_fence(u32 *place, u32 value)
{
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
}
