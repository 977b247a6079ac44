pub struct Line {
    pub price: u32,
    pub quantity: u32,
}

#[derive(Default)]
pub struct Cart {
    lines: Vec<Line>,
}

impl Cart {
    pub fn add(&mut self, price: u32, quantity: u32) {
        self.lines.push(Line { price, quantity });
    }

    pub fn subtotal(&self) -> u32 {
        self.lines.iter().map(|line| line.price * line.quantity).sum()
    }

    /// Shipping is free from `free_from` upwards.
    ///
    /// ```
    /// let mut cart = shop::cart::Cart::default();
    /// cart.add(1200, 2);
    /// assert_eq!(cart.total(5000), 2895);
    /// ```
    pub fn total(&self, free_from: u32) -> u32 {
        let subtotal = self.subtotal();
        if subtotal >= free_from { subtotal } else { subtotal + 495 }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_order_ships_free() {
        let mut cart = Cart::default();
        cart.add(2500, 3);
        cart.add(100, 1);
        assert_eq!(cart.total(5000), 7600);
    }
}
