/* Fails: a call that fails loses no dirty page */
static long take_log(struct pvh_vcpu *pvh, u64 bitmap)
{
    long count = report_dirty(pvh, bitmap);

    start_round(pvh);
    return count;
}
