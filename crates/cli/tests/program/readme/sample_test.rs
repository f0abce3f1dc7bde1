fn vadd_adds() -> Result<()> {
    use hsa_dispatch::{Device, RuntimeOptions};
    RuntimeOptions::new().device(Device::Virtual(None)).open()?;
    main()
}
