/* Fails: requests are shown only when pushed */
static void store_and_fence(u32 *place, u32 value)
{
    *place = value;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
