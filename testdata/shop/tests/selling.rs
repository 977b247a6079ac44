use shop::stock::Shelf;

#[test]
fn the_last_item_can_be_sold() {
    let mut shelf = Shelf { available: 5, sold: 10 };
    assert_eq!(shelf.sell(3), Ok(2));
    assert_eq!(shelf.sell(2), Ok(0));
}
