/* Fails: a load fills its register */
static unsigned bytes_written(const struct mov *mov)
{
    return mov->size;
}
