/* Fails: every form of address has its length */
static void skip_address(struct mov *mov, unsigned mod, unsigned rm)
{
    if (rm == 4)
        next_byte(mov);
    next_number(mov, mod == 1 ? 1 : mod == 2 || rm == 5 ? 4 : 0);
}
