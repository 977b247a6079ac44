#[derive(Debug, PartialEq)]
pub struct OutOfStock;

pub struct Shelf {
    pub available: u32,
    pub sold: u32,
}

impl Shelf {
    /// Returns how many are left.
    pub fn sell(&mut self, quantity: u32) -> Result<u32, OutOfStock> {
        if quantity > self.available {
            return Err(OutOfStock);
        }
        self.available -= quantity;
        self.sold += quantity;
        Ok(self.available)
    }
}
